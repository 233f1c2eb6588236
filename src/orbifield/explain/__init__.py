"""Why a model says what it says: rules, attributions and analogues, as data."""

"""Several estimators fitted, weighted and calibrated as one."""

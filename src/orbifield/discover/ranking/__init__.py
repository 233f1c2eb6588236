"""From predictions for many candidates to a short list that can be defended."""

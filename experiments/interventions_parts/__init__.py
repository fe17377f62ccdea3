"""The stored cases of the study `interventions`, their scores and their report."""

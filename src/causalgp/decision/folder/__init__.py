"""A study that lives in a folder: a description, observations, a sheet of trials and its history."""

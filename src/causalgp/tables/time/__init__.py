"""From columns to time stamps to a grid."""

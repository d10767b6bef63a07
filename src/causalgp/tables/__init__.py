"""Files to tables, and tables to series on a time grid."""

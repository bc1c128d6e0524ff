"""From columns to a cohort: matching, joins, features and labels. It knows no survey."""

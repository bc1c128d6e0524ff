"""From input bytes to rows, splits, features and labels."""

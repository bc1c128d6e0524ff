"""The four surveys: association, features and labels."""

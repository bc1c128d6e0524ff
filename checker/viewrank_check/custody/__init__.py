"""What an attempt holds, and whether its files, registration, inputs and budgets are in order."""

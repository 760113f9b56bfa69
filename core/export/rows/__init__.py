"""List and export the input rows with each model's decision."""

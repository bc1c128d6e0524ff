"""The Python API. Runs and checks happen in processes of their own, through the same commands as at a terminal."""

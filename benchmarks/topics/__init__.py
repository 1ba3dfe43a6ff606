"""One module of rows for each topic. run.py imports them all."""

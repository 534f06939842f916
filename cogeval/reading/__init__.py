"""Tables from files and frames, and the data of Stan programs."""

"""Tables from files and frames, posterior draws, and the data of Stan programs."""

"""CCOBRA's models, benchmark files and result table.  `notation` and `export` work without its package."""

"""What each table holds, how it compares with the paper, and its file formats."""

"""What people read: sentences, plots, pages, the terminal and exported files."""

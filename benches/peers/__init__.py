"""The programs that memtwin is timed against."""

"""Users' tables: results to start from, lab sheets, and earlier runs."""

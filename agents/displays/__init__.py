"""The displays of results: tables, charts, pages and GIFs."""

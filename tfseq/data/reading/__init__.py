"""From files and dataframes to logs and articles.

`load` is the way in. `events` reads the rows, `ordering` filters and sorts them, and `collect` makes arrays.
"""

"""How much one row may ask for. A row past a limit gets the status `BAD_INPUT`, and none of its list is scored.

A server limits the rows of a request, so these bound the request's work. They are limits of a row and not of a batch,
because a batch holds the rows of several callers.
"""

BAD_INPUT = "bad_input"
# The status of a row whose goal is none of the model's event types.
UNKNOWN_GOAL = "unknown_goal"
# That of a row with a rule on a column that the catalogue lacks.
UNKNOWN_COLUMN = "unknown_column"

MAX_CANDIDATES = 10_000
MAX_RULE_BYTES = 65_536
# Rules `max_per`.
MAX_CAPS = 4
MAX_TEXTS = 1_000
# Of all the texts of a row, with their tabs. Tokenising 8 bytes costs about as much as scoring one candidate.
MAX_TEXT_BYTES = 65_536
# A model reads no further into one text: 1,000 characters of up to 4 bytes.
READ_BYTES_OF_A_TEXT = 4000

"""Say which texts a spreadsheet would run, so that every CSV that we write can disarm them."""

# The start of a formula. Python's and Arrow's regular expressions read it alike.
FORMULA_START = r"^\s*[=+\-@]"

"""For instructors: run the notebooks that learners handed in, and list who passed what."""

SPREADSHEET = "deferlab-grades.csv"

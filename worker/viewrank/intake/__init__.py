"""The importer: tables in the forms that archives and spreadsheets write, turned into plain CSV (I7)."""

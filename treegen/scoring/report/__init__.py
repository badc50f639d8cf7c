"""The report: a page that sets out the evidence for a model, section by section."""

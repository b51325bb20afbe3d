"""The layouts of messages and stored records, each defined once."""

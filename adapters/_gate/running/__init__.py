"""One job, from its lease to the record of its end."""

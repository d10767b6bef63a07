"""What a study believes of its outcomes under any intervention, given its trials."""

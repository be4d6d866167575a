"""Vote logs from other programs: what each agent answered to each question."""

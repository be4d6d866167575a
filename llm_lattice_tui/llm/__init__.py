"""Model servers, retries and the reply cache. Nothing here knows a preset or a label."""

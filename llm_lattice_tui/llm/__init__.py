"""Model servers, retries and the reply cache: a request goes in, and a reply comes out."""

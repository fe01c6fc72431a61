"""Answer HTTP clients beneath their own logic, so that their timeouts, retries and errors stay their own."""

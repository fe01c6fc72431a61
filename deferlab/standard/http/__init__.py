"""The HTTP provider, as of its version 6.5. It calls requests and aiohttp, and imports each on first use."""

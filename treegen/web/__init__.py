"""The editor in the browser: its session, and the server of the page in `templates/web/`."""

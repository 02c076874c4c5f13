"""The local web app: a thin server on `api.studio`, and its page in static/."""

"""Who is asked: litellm, the embedded runtime, or the user's own assistant."""

"""The Streamlit app. Pages call the library and compute no metric."""

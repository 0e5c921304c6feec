"""The root-cause categories that apply unless a sweep brings its own."""

DEFAULT_CATEGORIES: dict[str, str] = {
    "input_validation": "missing, empty or malformed data from outside is used without a check",
    "async_handling": "a promise, callback or coroutine is not awaited or runs in the wrong order",
    "environment_dependency": "a package, version, file, variable or setting differs or is absent",
    "type_misuse": "the code treats a value as a type or shape that it does not have",
    "resource_contention": "threads or processes compete for, or use up, a lock, pool or memory",
    "other": "none of these, such as a logic error",
}

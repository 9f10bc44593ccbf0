from tests.engines.interpreter.support import dispatch_of  # noqa: F401

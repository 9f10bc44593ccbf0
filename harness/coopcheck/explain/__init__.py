"""Why a case failed: causes, derivations and pictures. Nothing here changes a verdict."""

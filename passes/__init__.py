"""The pipelines, schedules and Python passes that ship with mlirguard."""

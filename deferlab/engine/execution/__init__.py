"""What a task's process is given: a new operator, its context, its log, XComs and callbacks."""

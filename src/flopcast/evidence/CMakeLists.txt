flopcast_module(evidence USES planner)

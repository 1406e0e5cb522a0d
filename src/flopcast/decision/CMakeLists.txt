flopcast_module(decision USES planner)

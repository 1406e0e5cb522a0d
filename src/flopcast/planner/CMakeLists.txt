flopcast_module(planner USES training serving profile economics)

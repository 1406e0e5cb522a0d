flopcast_module(report USES evidence execute)

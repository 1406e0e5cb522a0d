flopcast_module(report USES decision evidence execute)

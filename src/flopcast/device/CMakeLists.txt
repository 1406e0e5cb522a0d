flopcast_module(device USES kernel catalog systolic)

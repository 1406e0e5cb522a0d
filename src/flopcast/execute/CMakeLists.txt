flopcast_module(execute USES compiler device)

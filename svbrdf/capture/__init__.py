"""From the files of one surface to aligned shots with their lights. `steps` goes through read, align, frame, lights."""

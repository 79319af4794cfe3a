subdir('memory')
subdir('standin')
subdir('fleet')

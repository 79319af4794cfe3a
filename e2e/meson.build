subdir('pki')
subdir('memory')
subdir('standin')
subdir('fleet')

CFLAGS = -g -fsanitize=address,undefined

check: buffer
	./buffer clean
	./buffer overflow 2>&1 | grep -o -m1 'AddressSanitizer: heap-buffer-overflow'
	./buffer leak 2>&1 | grep -o -m1 'LeakSanitizer: detected memory leaks'

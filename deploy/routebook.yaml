# The settings of the image and the systemd unit. Flags and ROUTEBOOK_* variables win over them.
grpc-addr: ":9886"
http-addr: ":9887"
remoting-addr: ":9876"
# Longer than a stock broker waits between registrations.
warmup: 65s

# On these addresses a node starts only with access control, or with "insecure: true".
# access-file: /etc/routebook/access.yaml
# tls-cert: /etc/routebook/tls.crt
# tls-key: /etc/routebook/tls.key

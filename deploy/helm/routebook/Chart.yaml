apiVersion: v2
name: routebook
description: A route registry that tells clients which brokers serve a topic
type: application
version: 0.1.0
# For the preStop sleep, since the image has no program that could do it.
kubeVersion: ">=1.30.0-0"

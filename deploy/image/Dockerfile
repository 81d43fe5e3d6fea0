# make image prepares the context: the static binary, deploy/routebook.yaml and an empty folder.
FROM scratch
COPY routebook /usr/local/bin/routebook
COPY routebook.yaml /etc/routebook/routebook.yaml
COPY LICENSE /LICENSE
COPY --chown=65532:65532 empty /var/lib/routebook

# The defaults are in a file because variables would win over a file that the user mounts.
ENV PATH=/usr/local/bin ROUTEBOOK_CONFIG=/etc/routebook/routebook.yaml
USER 65532:65532
# The data folder is ./routebook-data.
WORKDIR /var/lib/routebook
VOLUME /var/lib/routebook
EXPOSE 9876 9886 9887

# It needs no role. With TLS, set ROUTEBOOK_CA_FILE and ROUTEBOOK_SERVER_NAME.
HEALTHCHECK --interval=10s --timeout=10s --start-period=75s CMD ["routebook", "health"]
ENTRYPOINT ["routebook"]
CMD ["serve"]

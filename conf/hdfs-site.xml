<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Make this false if fs.defaultFS is an existing HDFS, S3 or a shared file system. -->
  <property>
    <name>millrace.dfs.managed</name>
    <value>true</value>
  </property>

  <!-- With fewer workers than this, the missing copies are made as workers join. -->
  <property>
    <name>dfs.replication</name>
    <value>3</value>
  </property>
</configuration>
